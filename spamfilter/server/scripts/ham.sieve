require ["vnd.dovecot.pipe", "copy", "imapsieve", "environment"];
# Only a move to where good mail is kept is a rescue.
if not environment :is "imap.mailbox" ["INBOX", "Archive", "Ham"] { stop; }
# An APPEND does not say where the message was, but its stamp does. A sender's is renamed,
# except in a trial, where we write X-Spamfilter-Verdict.
if environment :is "imap.cause" "APPEND" {
  if anyof (not header :is "X-Spam" "Yes", exists "X-Spamfilter-Verdict") { stop; }
}
pipe :copy "spamfilter-teach" ["ham"];
