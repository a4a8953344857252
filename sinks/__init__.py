"""Services that store records or act on them."""
