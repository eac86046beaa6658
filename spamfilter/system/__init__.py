"""What any program needs of the machine: files, child processes, threads, logs and a terminal."""
