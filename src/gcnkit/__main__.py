from gcnkit.cli import main

main()
