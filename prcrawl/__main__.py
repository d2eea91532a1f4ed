from prcrawl.cli import main

main()
