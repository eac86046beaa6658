import sys

from spamfilter.cli import main

sys.exit(main())
