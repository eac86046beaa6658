"""A site's Postfix and Dovecot: reading their settings, changing them, and testing them."""
