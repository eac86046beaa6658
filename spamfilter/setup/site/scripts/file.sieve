require ["fileinto", "mailbox"];
# In a trial we write X-Spamfilter-Verdict, and any X-Spam is another's.
if allof (header :is "X-Spam" "Yes", not exists "X-Spamfilter-Verdict") {
  fileinto :create "Junk";
  stop;
}
