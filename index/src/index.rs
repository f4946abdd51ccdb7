//! One folder's index, kept equal to the disk and to the chosen model.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::build::{Build, Source};
use crate::embed::Embedder;
use crate::files::{self, Listing};
use crate::manifest::{Folder, Manifest};
use crate::note::note;
use crate::options::Options;
use crate::worktree;

/// The build that is searched, and the manifest that names it.
#[derive(Clone)]
pub struct Published {
    pub manifest: Manifest,
    pub build: Build,
}

pub struct Index {
    pub root: PathBuf,
    pub options: Options,
    published: Option<Published>,
}

/// No other process changes the index while this lasts.
pub struct Refreshed<'a> {
    pub published: &'a Published,
    /// The number of files whose chunks have changed.
    pub changed: usize,
    _lock: File,
}

impl Index {
    pub fn open(options: &Options, root: &Path) -> Result<Self> {
        let root =
            root.canonicalize().with_context(|| format!("cannot open {}", root.display()))?;
        ensure!(root.is_dir(), "{} is no folder", root.display());
        Ok(Self { root, options: options.clone(), published: None })
    }

    fn folder(&self) -> Folder {
        Folder::of(&self.options.home, &self.root)
    }

    /// A worktree has one if its repository has.
    pub fn exists(&self) -> bool {
        self.folder().exists() || worktree::can_copy(&self.options.home, &self.root)
    }

    fn check_exists(&self) -> Result<()> {
        let root = self.root.display();
        ensure!(
            self.options.is_asked_for || self.exists(),
            "{root} has no index; run `bursar index` there first"
        );
        Ok(())
    }

    pub fn list(&self) -> Listing {
        files::list(&self.root, &self.options.home)
    }

    pub fn refresh(
        &mut self,
        listing: &Listing,
        embedder: Option<&Embedder>,
    ) -> Result<Refreshed<'_>> {
        self.check_exists()?;
        let folder = self.folder();
        let lock = folder.lock()?;
        // It may have been removed while we waited.
        self.check_exists()?;
        // If the update fails, the next one starts from what is on the disk.
        let mut published = self.load(&folder, embedder)?;
        let source =
            Source { root: &self.root, files: &listing.files, options: &self.options, embedder };
        let changed = match self.begin_other_model(&folder, &published.manifest, embedder) {
            Some(build) => published.switch_to(build, &folder, &source)?,
            None => published.update(&folder, source)?,
        };
        Ok(Refreshed { published: self.published.insert(published), changed, _lock: lock })
    }

    /// Has the next refresh build it again.
    pub fn discard(&mut self) -> Result<()> {
        let folder = self.folder();
        let _lock = folder.lock()?;
        if let Some(Published { manifest, .. }) = self.published.take() {
            std::fs::remove_dir_all(folder.build(manifest.model.as_deref()))?;
        }
        Ok(())
    }

    /// What the disk has. Where that is nothing of use, an empty build is published, so that all
    /// work from here on can be resumed or removed.
    fn load(&mut self, folder: &Folder, embedder: Option<&Embedder>) -> Result<Published> {
        let stored = folder.manifest()?;
        if let Some(published) =
            self.published.take().filter(|known| Some(&known.manifest) == stored.as_ref())
        {
            return Ok(published);
        }
        let is_stored = stored.is_some();
        let manifest = match stored {
            Some(manifest) => Some(manifest),
            None => worktree::copy(&self.options.home, &self.root, folder)?,
        };
        let mut manifest = manifest.unwrap_or_else(|| Manifest::new(self.root.clone()));
        let build = match Build::open(&folder.build(manifest.model.as_deref())) {
            Ok(build) if is_stored => return Ok(Published { manifest, build }),
            Ok(copied) => copied,
            Err(_) => {
                if is_stored {
                    note("rebuilding an index that cannot be read");
                }
                self.create(folder, &mut manifest, embedder)?
            }
        };
        manifest.revision += 1;
        folder.publish(&manifest)?;
        folder.remove_other_builds(&manifest)?;
        Ok(Published { manifest, build })
    }

    /// It is of text alone if the model cannot be had.
    fn create(
        &self,
        folder: &Folder,
        manifest: &mut Manifest,
        embedder: Option<&Embedder>,
    ) -> Result<Build> {
        let width = embedder.and_then(|embedder| embedder.width().ok());
        manifest.model = width.and(embedder).map(|embedder| embedder.tag.clone());
        let is_as_chosen = manifest.model.is_some() == self.options.wants_vectors();
        manifest.chosen_at = is_as_chosen.then_some(self.options.read_at);
        Build::create(&folder.build(manifest.model.as_deref()), width.unwrap_or(0))
    }

    /// The build for our own model, if that should replace the manifest's and can.
    fn begin_other_model(
        &self,
        folder: &Folder,
        manifest: &Manifest,
        embedder: Option<&Embedder>,
    ) -> Option<Build> {
        let model = embedder.map(|embedder| embedder.tag.as_str());
        let is_at_hand = embedder.is_some() || !self.options.wants_vectors();
        let has_the_say =
            self.options.is_asked_for || manifest.chosen_at <= Some(self.options.read_at);
        if model == manifest.model.as_deref() || !is_at_hand || !has_the_say {
            return None;
        }
        let width = embedder.map_or(Ok(0), Embedder::width).ok()?;
        let path = folder.build(model);
        let begun = Build::open(&path).or_else(|_| Build::create(&path, width));
        begun.inspect_err(|error| note(&format!("the index keeps its model: {error:#}"))).ok()
    }
}

impl Published {
    /// The old build serves until the new one is whole.
    fn switch_to(&mut self, mut build: Build, folder: &Folder, source: &Source) -> Result<usize> {
        let changed =
            build.changes(source).map_or(Ok(0), |changes| build.update(source, changes))?;
        self.build = build;
        self.manifest.model = source.embedder.map(|embedder| embedder.tag.clone());
        self.manifest.chosen_at = Some(source.options.read_at);
        self.announce(folder)?;
        folder.remove_other_builds(&self.manifest)?;
        Ok(changed)
    }

    fn update(&mut self, folder: &Folder, source: Source) -> Result<usize> {
        let source = Source { embedder: self.own(source.embedder), ..source };
        let Some(changes) = self.build.changes(&source) else { return Ok(0) };
        self.announce(folder)?;
        self.build.update(&source, changes)
    }

    /// The embedder, if it is the one that makes this build's vectors.
    pub fn own<'a>(&self, embedder: Option<&'a Embedder>) -> Option<&'a Embedder> {
        embedder.filter(|embedder| self.manifest.model.as_ref() == Some(&embedder.tag))
    }

    fn announce(&mut self, folder: &Folder) -> Result<()> {
        self.manifest.revision += 1;
        folder.publish(&self.manifest)
    }
}
