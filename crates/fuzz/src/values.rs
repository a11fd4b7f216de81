use tempeh_value::{Type, json, msgpack};

/// The JSON and msgpack codecs. A first line that is a type in JSON is the type of the rest.
pub fn values(bytes: &[u8]) {
    let (ty, bytes) = typed(bytes).unwrap_or((Type::Dynamic, bytes));
    drop((json::decode_implied(bytes), json::decode_ignoring_extra(bytes, &ty)));
    drop(msgpack::decode_ignoring_extra(bytes, &ty));
    let mut written = Vec::new();
    if let Ok(value) = json::decode(bytes, &ty)
        && json::encode(&value, &ty, &mut written).is_ok()
    {
        json::decode(&written, &ty).expect("the JSON that we write can be read");
    }
    written.clear();
    if let Ok(value) = msgpack::decode(bytes, &ty)
        && msgpack::encode(&value, &ty, &mut written).is_ok()
    {
        msgpack::decode(&written, &ty).expect("the msgpack that we write can be read");
    }
}

fn typed(bytes: &[u8]) -> Option<(Type, &[u8])> {
    let (line, rest) = bytes.split_at(bytes.iter().position(|&byte| byte == b'\n')? + 1);
    Some((json::decode_type(line).ok()?, rest))
}
