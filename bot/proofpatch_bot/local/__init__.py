"""The local door: runs on a repository or an archive on this machine."""
