"""Whose mail it is: owners, and the addresses, logins and aliases that lead to each."""
