"""The viewer: the data that it shows, the routes that serve it, and its export to one file. The page is in static/."""
