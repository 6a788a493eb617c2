"""For a program's `main`, so that SIGTERM and SIGHUP clear up as Ctrl-C does."""

from twintrace.host.signals import unwind_when_told_to_end as unwind_when_told_to_end
