"""Care for the people pictured: forgetting faces, and copying a data set without its metadata."""
