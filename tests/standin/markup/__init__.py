"""Data to HTML, in the structure, classes and wording of GitHub's logged-out pages."""
