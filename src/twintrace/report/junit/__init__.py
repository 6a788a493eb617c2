"""JUnit XML: `traces` and `runs` make a suite of each result, and `writing` makes a document of suites."""
