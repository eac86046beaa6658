require ["vnd.dovecot.pipe", "copy", "imapsieve", "environment"];
# Only a move to where good mail is kept is a rescue.
if not environment :is "imap.mailbox" ["INBOX", "Archive", "Ham"] { stop; }
# An APPEND does not say where the message was, but its stamp does. A sender's is renamed.
if allof (environment :is "imap.cause" "APPEND", not header :is "X-Spam" "Yes") { stop; }
pipe :copy "spamfilter-teach" ["ham"];
