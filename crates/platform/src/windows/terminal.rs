use std::io;

pub fn size() -> Option<(usize, usize)> {
    None
}

pub enum Hidden {}

pub fn hide_typing() -> io::Result<Hidden> {
    Err(super::unsupported("hiding what is typed"))
}
