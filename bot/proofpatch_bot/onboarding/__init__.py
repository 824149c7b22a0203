"""Getting started: the files for a repository, and the App for a service."""
