from tsgbnf.cli import main

main()
