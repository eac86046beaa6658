require ["vnd.dovecot.pipe", "copy", "imapsieve", "environment"];
if environment :is "imap.mailbox" ["Junk", "Spam"] { pipe :copy "spamfilter-teach" ["spam"]; }
