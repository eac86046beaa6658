"""What people read: the review page with its JSON routes and metrics, the report and the digest."""
