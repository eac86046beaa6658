"""Reading and moving mail in maildirs, mboxes and IMAP folders."""
