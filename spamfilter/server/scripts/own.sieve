require ["vnd.dovecot.filter"];
# A stamp that names no user was for several people. This puts the recipient's own in its place.
if anyof (
  allof (exists "X-Spam-Signature", not exists "X-Spam-User"),
  allof (exists "X-Spamfilter-Signature", not exists "X-Spamfilter-User")
) {
  filter "spamfilter-stamp";
}
