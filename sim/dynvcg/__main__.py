"""`python -m dynvcg`"""

from dynvcg.cli.main import main

main()
