"""Views for people, made from the store: backports, releases, one pull request, and a run."""
