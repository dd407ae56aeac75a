/// Hears what a run is doing. Messages may quote the project's code and its tools' output.
pub trait Observer: Send + Sync {
    /// Names the work under way, until the next message.
    fn status(&self, message: &str);

    /// The same for work that may take minutes, and so is worth a line in a log.
    fn progress(&self, message: &str);

    fn note(&self, message: &str);

    fn warn(&self, message: &str);
}
