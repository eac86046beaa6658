"""What is known of who sent a message: people's rules, and whom they have written to."""
