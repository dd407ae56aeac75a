mod detection;
mod proposals;
mod refusals;
mod reruns;
mod saved;
mod scene;
mod suggestions;
mod text;
