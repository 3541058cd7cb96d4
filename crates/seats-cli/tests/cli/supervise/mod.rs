//! `seats supervise`.

mod browser;
mod chat;
mod guards;
mod page;
mod passes;
mod real_clis;
mod rig;
