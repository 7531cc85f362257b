import sys

from pcgen.cli.main import main

sys.exit(main())
