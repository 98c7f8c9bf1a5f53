import sys

from croton_models.cli import main

sys.exit(main())
