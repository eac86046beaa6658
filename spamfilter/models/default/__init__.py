"""The default model. model.py puts its parts together."""
