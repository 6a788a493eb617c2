"""A git repository for a test to commit to."""

import subprocess


class Repository:
    def __init__(self, folder):
        self.folder = folder
        self.git("init", "--initial-branch=main")

    def git(self, *arguments):
        settings = ["-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgSign=false"]
        return subprocess.run(
            ["git", *settings, *arguments], cwd=self.folder, check=True, capture_output=True, text=True
        ).stdout

    def write(self, files):
        for name, content in files.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_text(content)

    def commit(self, files):
        self.write(files)
        self.git("add", "--all")
        self.git("commit", "--message=Change")
