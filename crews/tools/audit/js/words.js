// The words that checks look for. Each list has a line for English, German, French and Spanish.
() => {
  const whole = (...lines) => new RegExp(`^(${lines.join("|")})$`, "iu");
  const within = (...lines) => new RegExp(`(?<!\\p{L})(${lines.join("|")})(?!\\p{L})`, "iu");
  const set = line => new Set(line.split(" "));
  return {
    vagueLink: whole(
      "((please )?(click|tap|go|see) )?here|click( me| this)?|((read|learn|see|find out) )?more|more info|(this )?(link|page)|this",
      "(bitte )?hier( klicken| entlang)?|klicken? (sie )?hier|mehr( erfahren| lesen| dazu| infos?)?|weiterlesen|dieser link|(diese )?seite",
      "(clique[zr] )?ici|(en savoir|lire|voir) plus|lire la suite|plus d['’]infos?|(ce )?lien|cette page",
      "((haga|haz) )?(clic |pinche |pulse )?aquí|((leer|ver|saber) )?más|más info|(este )?enlace|(esta )?página",
    ),
    vagueAlt: whole(
      "(an? )?(image|img|photo(graph)?|picture|pic|graphic|icon|alt( text)?|untitled|placeholder|thumbnail|spacer|blank|null|undefined|decorati(ve|on)( image)?)[ _-]?\\d*",
      "(ein )?(bild|foto|grafik|abbildung|platzhalter|abstandhalter|alternativtext|unbenannt)[ _-]?\\d*",
      "(une )?(illustration|graphique|icône|vignette|espaceur|sans titre|texte alternatif)[ _-]?\\d*",
      "(una? )?(imagen|fotografía|gráfico|icono|miniatura|espaciador|sin título|texto alternativo)[ _-]?\\d*",
    ),
    vagueTitle: whole(
      "untitled( document| page)?[ -]?\\d*|document|(react|vite) app|new page ?\\d*|(page |no )?title|(insert|enter) .{0,40}title.{0,40} here|i?frame ?\\d*",
      "unbenannt(es dokument|e seite)?[ -]?\\d*|dokument|neue seite ?\\d*|(ohne |seiten)?titel|rahmen",
      "((document|page) )?sans (titre|nom)|nouvelle page ?\\d*|titre|cadre",
      "((documento|página) )?sin título|documento|nueva página ?\\d*|título|marco",
    ),
    fileName: /\.(png|jpe?g|gif|svg|webp|avif|bmp|tiff?|heic)$|^(img|dsc[nf]?|pxl)[-_ ]?\d{3,}$/i,
    byColour: within(
      "(fields?|items?|entries|rows?|options?|those|ones|errors?|dates?|names?)( \\p{L}+){0,3} in (red|green|blue|orange|yellow)|(marked|highlighted) (in )?(red|green|blue|orange|yellow)|(click|press|tap|select|use)( on)? the (red|green|blue|orange|yellow) (button|link|icon)",
      "(rot|grün|blau|orange|gelb) (markiert|hervorgehoben|umrandet)e?n?|(auf|drücken sie) (den|die|das) (rote|grüne|blaue|gelbe)n? (knopf|button|schaltfläche|link|symbol)",
      "(champs?|éléments?|lignes?|erreurs?|dates?)( \\p{L}+){0,3} en (rouge|vert|bleu|orange|jaune)|sur le (bouton|lien) (rouge|vert|bleu|orange|jaune)",
      "(campos?|elementos?|filas?|errores|fechas?)( \\p{L}+){0,3} en (rojo|verde|azul|naranja|amarillo)|(en|pulse|pulsa) el (botón|enlace) (rojo|verde|azul|naranja|amarillo)",
    ),
    byPlace: within(
      "(click|press|tap|select|use|see|follow)( on)? the ((round|square|triangular|circular|left-hand|right-hand) (button|link|icon|box)|(button|link|icon|box|menu|arrow)s? (on|to|at) the (left|right))",
      "(auf|drücken sie) (den|die|das) ((runde|eckige|linke|rechte)n? (knopf|button|schaltfläche|link|symbol)|(knopf|button|schaltfläche|link|symbol) (links|rechts))",
      "(sur|utilisez) le (bouton|lien|menu) (rond|carré|(à|de) (gauche|droite))",
      "(en|pulse|pulsa|use) el (botón|enlace|icono|menú) (redondo|cuadrado|(a|de) la (izquierda|derecha))",
    ),
    otherCue: within(
      "asterisk|star|bold|underlined|labell?ed|named|called",
      "sternchen|fett|unterstrichen|beschriftet",
      "astérisque|gras|soulignée?s?|intitulé",
      "asterisco|negrita|subrayad[oa]s?|llamado",
    ),
    error: within(
      "errors?|invalid|required|must|missing|wrong|incorrect|not valid|please|enter",
      "fehler|ungültige?|pflichtfeld|erforderlich|muss|fehlt|bitte",
      "erreur|invalide|obligatoire|requis|doit|veuillez",
      "inválid[oa]|no válid[oa]|obligatorio|debe|introduzca",
    ),
    transcript: within(
      "transcripts?|text version|captions|subtitle[sd]",
      "transkript|abschrift|textfassung|untertitel",
      "transcription|version texte|sous-titr(es|ée)",
      "transcripción|versión en texto|subtítulos",
    ),
    pause: within(
      "pause|stop|mute|animations?",
      "anhalten|stopp|pausieren|stumm",
      "arrêter|suspendre|couper le son",
      "pausar?|detener|parar|silenciar",
    ),
    close: within(
      "close|cancel|dismiss|ok|[x×✕✖]",
      "schließen|abbrechen",
      "fermer|annuler",
      "cerrar|cancelar",
    ),
    exitKey: within("ctrl|alt|esc|escape|f6", "strg", "échap", "mayús"),
    // Frequent words that the other three languages lack.
    frequent: {
      en: set("the and of to is that with for this are you it be not have from by which your we"),
      de: set("der und das ist nicht mit ein eine für auf dem sie wir ich sich auch von zu werden oder im"),
      fr: set("les et est une dans pour qui pas sur avec vous nous ce au aux sont je cette être où à"),
      es: set("el los las una por con para del más pero como está sus muy este esta usted hay también"),
    },
  };
}
