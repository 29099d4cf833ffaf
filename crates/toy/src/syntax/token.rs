//! The kinds of token, and how each is spelled.

use sinopia_ir::diagnostic::Span;

macro_rules! tokens {
    (keywords { $($keyword:ident $word:literal)* } marks { $($mark:ident $text:literal)* }) => {
        #[derive(Clone, Copy, PartialEq, Eq, Debug)]
        pub(super) enum Kind {
            $($keyword,)*
            $($mark,)*
            Name,
            Integer,
            Float,
            Character,
            Text,
            /// The lexer has already reported this one.
            Invalid,
            End,
        }

        pub(super) const KEYWORDS: &[(Kind, &str)] = &[$((Kind::$keyword, $word)),*];

        impl Kind {
            /// The text of a keyword or punctuation mark.
            pub(super) fn spelling(self) -> &'static str {
                match self {
                    $(Kind::$keyword => $word,)*
                    $(Kind::$mark => $text,)*
                    _ => "",
                }
            }
        }
    };
}

tokens! {
    keywords {
        As "as" Break "break" Const "const" Continue "continue" Else "else" Extern "extern"
        False "false" Fn "fn" For "for" Goto "goto" If "if" In "in" Let "let" Match "match"
        Null "null" Pub "pub" Return "return" Sizeof "sizeof" Struct "struct" True "true"
        Var "var" While "while"
    }
    marks {
        OpenParen "(" CloseParen ")" OpenBrace "{" CloseBrace "}" OpenBracket "[" CloseBracket "]"
        Comma "," Semicolon ";" Colon ":" Dot "." Range ".." Ellipsis "..." Arrow "->" FatArrow "=>"
        Plus "+" Minus "-" Star "*" Slash "/" Percent "%" Amp "&" Bar "|" Caret "^" Bang "!"
        Shl "<<" Shr ">>" AmpAmp "&&" BarBar "||"
        Eq "==" Ne "!=" Lt "<" Le "<=" Gt ">" Ge ">="
        Assign "=" PlusAssign "+=" MinusAssign "-=" StarAssign "*=" SlashAssign "/="
        PercentAssign "%=" AmpAssign "&=" BarAssign "|=" CaretAssign "^="
        ShlAssign "<<=" ShrAssign ">>="
    }
}

#[derive(Clone, Copy)]
pub(super) struct Token {
    pub(super) kind: Kind,
    pub(super) span: Span,
    /// The value of an integer or character, or the index of a name or text.
    pub(super) value: u64,
}
