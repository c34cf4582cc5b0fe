//! The notations in a `.npy` header. The expected results are those of `numpy.load` in NumPy 2.4.

use crate::samples::{make_npy, make_npy_with_header, read_all};
use shapewise::DType;

#[test]
fn every_notation_of_a_dtype_is_accepted() {
    for (dtype, notations) in [
        (DType::Bool, "'?' '<?' 'b1' 'bool' 'bool_'"),
        (DType::I8, "'b' 'i1' '>i1' 'int8' 'byte'"),
        (DType::U8, "'B' 'u1' '<u1' '=u1' 'uint8' u'|u1'"),
        (DType::I16, "'h' '<h' 'short'"),
        (DType::I32, "'i' 'i4' '|i4' 'intc'"),
        (DType::I64, "'q' '<l' 'int' 'int64' 'intp'"),
        (DType::U64, "'Q' 'uint' 'ulonglong'"),
        (DType::F16, "'e' 'half' 'float16'"),
        (
            DType::F32,
            r#"'f' "f4" '=f4' 'f04' 'float32' '1f4' '()f4' ('<f4',()) ('<f4',(1,1)) ('<f4',[1]) '<1float32' '<''f4' '\x3cf\64' r'''f4'''"#,
        ),
        (DType::F64, "'d' '>d' 'float' 'double'"),
        (DType::Complex32, "'F' 'complex64'"),
        (DType::Complex64, "'D' 'c16' 'complex'"),
    ] {
        for notation in notations.split(' ') {
            let actual =
                read_all(&make_npy(notation, "(1,)", &[0; 16])).map(|arrays| arrays[0].dtype());
            assert_eq!(actual.ok(), Some(dtype), "{notation}");
        }
    }
    for notation in
        "'' '<' 'é4' 'f3' 'B1' '>float32' '!f4' 'f4,' '2f4' ('<f4',2) b'<f4' None 4".split(' ')
    {
        assert!(
            read_all(&make_npy(notation, "(1,)", &[0; 16])).is_err(),
            "{notation}"
        );
    }
}

#[test]
fn a_type_character_follows_its_byte_order() {
    for (notation, expected) in [("'>h'", 0x0102), ("'<h'", 0x0201), ("'1>i2'", 0x0102)] {
        assert_eq!(
            read_all(&make_npy(notation, "()", &[1, 2])).unwrap()[0].to_vec::<i64>(),
            [expected]
        );
    }
}

#[test]
fn every_notation_of_a_shape_is_accepted() {
    for shape in [
        "(2L, 3L)",
        "(2 L,3,)",
        "(+2, 0x3)",
        "((0b1_0), 0o3)",
        "((2, 3))",
        "(2,\n 3)",
    ] {
        assert_eq!(
            read_all(&make_npy("'u1'", shape, &[0; 6])).unwrap()[0].sizes(),
            [2, 3],
            "{shape}"
        );
    }
    for shape in [
        "(2)", "(02,)", "(2l,)", "(2.0,)", "(True,)", "(++2,)", "(2,,)", "(,)", "(2 3)",
    ] {
        assert!(
            read_all(&make_npy("'u1'", shape, &[0; 6])).is_err(),
            "{shape}"
        );
    }
}

#[test]
fn the_dictionary_is_any_python_literal() {
    for header in [
        r#"{"shape":(2,),"fortran_order":False,"descr":"u1"}"#,
        "{u'descr': u'|u1', u'fortran_order': False, u'shape': (2L,), }",
        " {\r\n\t'descr': 'u1', # a comment (with [brackets]) - +\n 'fortran_order': False,\n 'shape': \\\n (2,)\n} # é",
        "({'shape': (9,), 'descr': 'u1', 'fortran_order': False, 'shape': (2,)})",
    ] {
        assert_eq!(
            read_all(&make_npy_with_header(1, header, &[1, 2])).unwrap()[0].to_vec::<i64>(),
            [1, 2],
            "{header}"
        );
    }
}
