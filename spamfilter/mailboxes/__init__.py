"""Reading and watching maildirs, mboxes and IMAP folders."""
