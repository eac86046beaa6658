"""What DNS says of a message: who really sent it, and whether others have reported them.

findings.py and route.py do no I/O. The rest loads only where `dns` is set, and asking.py is its
door.
"""
