from twintrace.cli import main

main()
