from prcrawl.settings import *  # noqa: F403
