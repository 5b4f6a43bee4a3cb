"""What happens in one turn of the loop: a request, a reply, and its calls."""
