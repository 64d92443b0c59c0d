"""Signs in to a server as the viewer does."""


def sign_in(user):
    """Return the headers that a browser then sends."""
    key = user.send("POST", "/sign-in", {"token": user.token})[1]["key"]
    return {"Authorization": "", "Cookie": user.headers["Set-Cookie"].partition(";")[0], "Afterword-Viewer-Key": key}
