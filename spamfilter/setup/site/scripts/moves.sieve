require ["vnd.dovecot.pipe", "vnd.dovecot.imapsieve", "copy", "imapsieve", "environment"];
require "variables";
# Where the message went and where it was, less the namespace. An APPEND does not say where it was.
set "from" "";
if environment :matches "imap.mailbox" "*" { set :lower "to" "${1}"; }
if environment :is "imap.cause" "COPY" {
  if environment :matches "vnd.dovecot.mailbox-from" "*" { set :lower "from" "${1}"; }
}
if string :matches "${to}" PREFIXES { set "to" "${1}"; }
if string :matches "${from}" PREFIXES { set "from" "${1}"; }
# Mail that leaves a folder below a spam folder was in spam too.
set "top" "${from}";
if string :matches "${top}" "*/*" { set "top" "${1}"; }
if string :matches "${top}" "*.*" { set "top" "${1}"; }
set "was" "good";
if string :is ["${from}", "${top}"] SPAM_FOLDERS { set "was" "spam"; }

if string :is "${to}" SPAM_FOLDERS {
  if string :is "${was}" "good" { pipe :copy "spamfilter-teach" ["spam"]; }
} elsif string :is "${to}" GOOD_FOLDERS {
  # Our stamp shows where it was. A sender's is renamed, except in a trial.
  if allof (string :is "${from}" "", string :is "${to}" "inbox",
            header :is "X-Spam" "Yes", not exists "X-Spamfilter-Verdict") { set "was" "spam"; }
  if string :is "${was}" "spam" { pipe :copy "spamfilter-teach" ["ham"]; }
}
