"""For the command line, which checks the names of variables before it hands a command to a daemon."""

from twintrace.host.secrets import check_variables as check_variables
