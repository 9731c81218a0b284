"""From EPA's files and users' own tables to one cleaned value for each site and day."""
