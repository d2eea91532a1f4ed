"""Views for people: the backport matrix, one pull request's story and the HTML report."""
