"""Services that read records and publish what follows from them."""
