"""Text to hashed features. Nothing here does I/O.

Features are stored, so a group's hashes never change. To change how a group is made, retire its
number and add a new one.
"""
