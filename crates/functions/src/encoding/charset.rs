//! Character encodings by their IANA names.
//!
//! `encoding_rs` follows the web's rules, which take several of these names to mean a Windows code page and accept
//! labels that IANA lacks. So it supplies only the tables, and the names are our own.

use encoding_rs::Encoding;

pub(super) enum Charset {
    /// The characters of the bytes from 128 up; the replacement character stands for a byte that has none.
    SingleByte(Vec<char>),
    Utf16 {
        is_big_endian: bool,
        has_byte_order_mark: bool,
    },
    MultiByte(&'static Encoding),
}

const UNDEFINED: char = char::REPLACEMENT_CHARACTER;

/// Each line holds a name and then its aliases, in lower case.
const NAMES: &str = "\
utf-8 csutf8
utf-16 csutf16
utf-16be csutf16be
utf-16le csutf16le
us-ascii us csascii iso-ir-6 ansi_x3.4-1968 ansi_x3.4-1986 iso_646.irv:1991 iso646-us ibm367 cp367
iso-8859-1 iso_8859-1 iso_8859-1:1987 iso-ir-100 latin1 l1 ibm819 cp819 csisolatin1
iso-8859-2 iso_8859-2 iso_8859-2:1987 iso-ir-101 latin2 l2 csisolatin2
iso-8859-3 iso_8859-3 iso_8859-3:1988 iso-ir-109 latin3 l3 csisolatin3
iso-8859-4 iso_8859-4 iso_8859-4:1988 iso-ir-110 latin4 l4 csisolatin4
iso-8859-5 iso_8859-5 iso_8859-5:1988 iso-ir-144 cyrillic csisolatincyrillic
iso-8859-6 iso_8859-6 iso_8859-6:1987 iso-ir-127 ecma-114 asmo-708 arabic csisolatinarabic iso-8859-6-e iso-8859-6-i
iso-8859-7 iso_8859-7 iso_8859-7:1987 iso-ir-126 elot_928 ecma-118 greek greek8 csisolatingreek
iso-8859-8 iso_8859-8 iso_8859-8:1988 iso-ir-138 hebrew csisolatinhebrew iso-8859-8-e iso-8859-8-i
iso-8859-9 iso_8859-9 iso_8859-9:1989 iso-ir-148 latin5 l5 csisolatin5
iso-8859-10 iso_8859-10:1992 iso-ir-157 latin6 l6 csisolatin6
iso-8859-13 csiso885913
iso-8859-14 iso_8859-14 iso_8859-14:1998 iso-ir-199 latin8 l8 iso-celtic csiso885914
iso-8859-15 iso_8859-15 latin-9 csiso885915
iso-8859-16 iso_8859-16 iso_8859-16:2001 iso-ir-226 latin10 l10 csiso885916
koi8-r cskoi8r
koi8-u cskoi8u
macintosh mac csmacintosh
windows-874 cswindows874
windows-1250 cswindows1250
windows-1251 cswindows1251
windows-1252 cswindows1252
windows-1253 cswindows1253
windows-1254 cswindows1254
windows-1255 cswindows1255
windows-1256 cswindows1256
windows-1257 cswindows1257
windows-1258 cswindows1258
ibm437 cp437 437 cspc8codepage437
ibm850 cp850 850 cspc850multilingual
ibm852 cp852 852 cspcp852
ibm855 cp855 855 csibm855
ibm00858 cp00858 ccsid00858 csibm00858 pc-multilingual-850+euro
ibm860 cp860 860 csibm860
ibm862 cp862 862 cspc862latinhebrew
ibm863 cp863 863 csibm863
ibm865 cp865 865 csibm865
ibm866 cp866 866 csibm866
shift_jis ms_kanji csshiftjis
euc-jp cseucpkdfmtjapanese extended_unix_code_packed_format_for_japanese
iso-2022-jp csiso2022jp
euc-kr cseuckr
gbk cp936 ms936 windows-936 csgbk
gb18030 csgb18030
big5 csbig5";

impl Charset {
    pub(super) fn named(name: &str) -> Option<Self> {
        let wanted = name.trim().to_ascii_lowercase();
        let name = NAMES.lines().find(|line| line.split(' ').any(|alias| alias == wanted))?.split(' ').next()?;
        if let Some(order) = name.strip_prefix("utf-16") {
            return Some(Self::Utf16 { is_big_endian: order != "le", has_byte_order_mark: order.is_empty() });
        } else if name == "us-ascii" {
            return Some(Self::SingleByte(vec![UNDEFINED; 128]));
        } else if let Some(page) = name.strip_prefix("ibm") {
            let table = oem_cp::code_table::DECODING_TABLE_CP_MAP.get(&page.parse().ok()?)?;
            return Some(Self::SingleByte(
                table.decode_string_lossy(&(128..=255).collect::<Vec<u8>>()).chars().collect(),
            ));
        }
        let encoding = Encoding::for_label(name.as_bytes())?;
        if !encoding.is_single_byte() {
            return Some(Self::MultiByte(encoding));
        }
        let character = |byte: u8| match (name, byte) {
            ("iso-8859-1" | "iso-8859-9", ..0xa0) => byte.into(),
            _ => encoding.decode_without_bom_handling(&[byte]).0.chars().find(|c| !c.is_control()).unwrap_or(UNDEFINED),
        };
        Some(Self::SingleByte((128..=255).map(character).collect()))
    }

    pub(super) fn encode(&self, text: &str) -> Option<Vec<u8>> {
        match *self {
            Self::SingleByte(ref upper) => {
                let byte = |character: char| match character {
                    '\0'..='\x7f' => u8::try_from(character).ok(),
                    UNDEFINED => None,
                    _ => u8::try_from(128 + upper.iter().position(|known| *known == character)?).ok(),
                };
                text.chars().map(byte).collect()
            }
            Self::Utf16 { is_big_endian, has_byte_order_mark } => {
                let units = has_byte_order_mark.then_some(0xfeff).into_iter().chain(text.encode_utf16());
                Some(units.flat_map(if is_big_endian { u16::to_be_bytes } else { u16::to_le_bytes }).collect())
            }
            Self::MultiByte(encoding) => {
                let (bytes, _, has_errors) = encoding.encode(text);
                (!has_errors).then(|| bytes.into_owned())
            }
        }
    }

    pub(super) fn decode(&self, bytes: &[u8]) -> Option<String> {
        let text: String = match *self {
            Self::SingleByte(ref upper) => bytes
                .iter()
                .map(|&byte| byte.checked_sub(128).map_or(byte.into(), |index| upper[usize::from(index)]))
                .collect(),
            Self::Utf16 { is_big_endian, has_byte_order_mark } => {
                let (is_big_endian, bytes) = match bytes {
                    [first @ 0xfe, 0xff, rest @ ..] | [first @ 0xff, 0xfe, rest @ ..] if has_byte_order_mark => {
                        (*first == 0xfe, rest)
                    }
                    _ => (is_big_endian, bytes),
                };
                let encoding = if is_big_endian { encoding_rs::UTF_16BE } else { encoding_rs::UTF_16LE };
                encoding.decode_without_bom_handling(bytes).0.into_owned()
            }
            Self::MultiByte(encoding) => encoding.decode_without_bom_handling(bytes).0.into_owned(),
        };
        (!text.contains(UNDEFINED)).then_some(text)
    }
}
