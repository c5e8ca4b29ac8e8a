//! The store on a simulated disk, against a model.

mod crashes;
mod damage;
mod disk;
mod model;
mod races;
