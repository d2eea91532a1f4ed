"""Git as a source: the site's list of refs, and what a clone says of commits and branches."""
