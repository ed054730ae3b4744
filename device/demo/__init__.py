"""`device demo`: a drawn garage, a camera that films it, and a tour of teaching it."""
