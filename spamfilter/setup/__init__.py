"""Setting up a maildir, an account or a site, as `init` does, and checking it for `doctor`."""
