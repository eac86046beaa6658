require ["vnd.dovecot.filter"];
# A stamp that names no user was for several people. This puts the recipient's own in its place.
# In a trial a sender's headers keep their names, so only the daemon can tell.
if allof (size :under 60M, anyof (exists "X-Spamfilter-Signature",
                                  allof (exists "X-Spam-Signature", not exists "X-Spam-User"))) {
  filter "spamfilter-stamp";
}
