"""Writing a result to a file in another format: Markdown, JUnit, a web page, Perfetto, Playwright or a GIF."""
