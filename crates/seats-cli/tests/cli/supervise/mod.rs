//! `seats supervise`.

mod chat;
mod guards;
mod page;
mod passes;
mod real_clis;
mod rig;
mod tunnel;
