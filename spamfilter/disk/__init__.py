"""Files in the data folder: who may use them, and how they are written safely and read quickly."""
